apiVersion: v1
kind: ConfigMap
metadata:
  name: aws-auth
  namespace: kube-system
data:
  mapRoles: |
    # Nodes
    - rolearn: arn:aws:iam::111122223333:role/Node
      username: system:node:{{EC2PrivateDNSName}}
      groups:
        - system:bootstrappers
        - system:nodes
    - rolearn: arn:aws:iam::111122223333:role/Admin
      username: admin:{{SessionName}}
      groups:
        - system:masters
    - rolearnLike: arn:aws:iam::111122223333:role/dev-*
      username: dev:{{SessionName}}
      groups: [developers]
  mapUsers: |
    - userarn: arn:aws:iam::111122223333:user/Alice
      userid: AIDAEXAMPLEALICE00001
      username: alice
      groups: [developers, auditors]
  mapAccounts: |
    - "012345670123"
