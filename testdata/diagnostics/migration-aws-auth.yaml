kind: ConfigMap
metadata: {name: aws-auth}
data:
  mapRoles: |
    - {rolearn: "arn:aws:iam::111122223333:role/E", username: e, groups: developers}
    - {rolearn: "arn:aws:iam::111122223333:role/F", rolearn: "arn:aws:iam::111122223333:role/G", username: g}
  mapUsers: |
    userarn: arn:aws:iam::111122223333:user/Alice
    username: alice
