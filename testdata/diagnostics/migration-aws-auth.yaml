kind: ConfigMap
metadata: {name: aws-auth}
data:
  mapRoles: |
    - {rolearn: "arn:aws:iam::111122223333:role/E", username: e, groups: developers}
    - {rolearn: "arn:aws:iam::111122223333:role/F", rolearn: "arn:aws:iam::111122223333:role/G", username: g}
    - {sso: {permissionSetName: Ops, accountID: 111122223333}, username: 5, groups: [yes, "no"]}
    - {rolearn: "arn:aws:iam::111122223333:role/I", username: i, groups: [{a: b}]}
  mapUsers: |
    userarn: arn:aws:iam::111122223333:user/Alice
    username: alice
