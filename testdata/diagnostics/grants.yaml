apiVersion: v1
kind: ConfigMap
metadata: {name: aws-auth, namespace: kube-system}
data:
  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/A
      username: "{{SessionName}}"
      groups:
        - one
          - two
        - "{{SessionNameRaw}}"
        - "three "
    - rolearn: arn:aws:iam::111122223333:role/Node
      username: system:node:{{EC2PrivateDnsName}}
      group: [system:nodes]
    - rolearn: arn:aws:iam::111122223333:role/B
      username: first
      groups:
        - system:masters:
      username: second
    - rolearn: arn:aws:iam::111122223333:role/C
      username: [c]
    - {rolearn: "arn:aws:iam::111122223333:role/D", username: hidden}
    - {rolearn: "arn:aws:iam::111122223333:role/d", username: last}
    - {rolearn: "arn:aws:iam::111122223333:role/ci/D", username: by-name}
    - {rolearnLike: "arn:aws:iam::111122223333:role/dev-*", username: wide}
    - {rolearnLike: "arn:aws:iam::111122223333:role/dev-eu-?", username: narrow}
    - {rolearnLike: "arn:aws:iam::111122223333:role/ops-?", username: narrow}
    - {rolearnLike: "arn:aws:iam::111122223333:role/ops-*", username: wide}
  mapUsers: |
    - {userarn: "arn:aws:iam::111122223333:role/D", username: in-users}
    ---
    - {userarn: "arn:aws:iam::111122223333:user/Bob", username: bob}
