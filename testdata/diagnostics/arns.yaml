apiVersion: v1
kind: ConfigMap
metadata:
  name: aws-auth
  namespace: default
data:
  maproles: ""
  mapRoles: |
    - username: nobody
    - rolearn: arn:aws:iam::111122223333:role/One
      username: one
      rolearn: arn:aws:iam::111122223333:role/Two
      username: two
    - userarn: arn:aws:iam::111122223333:user/Alice
      username: alice
    - {rolearn: "arn:aws:iam::111122223333:instance-profile/Node", username: u}
    - {rolearn: "arn:azure:iam::111122223333:role/A", username: u}
    - {rolearn: Admin, username: u}
    - {rolearn: "arn:aws:iam::111122223333:role/", username: u}
    - {rolearn: "arn:aws:iam::<ACCOUNT>:role/A", username: u}
    - {rolearn: "arn:aws:iam::111122223333:role/dev-*", username: u}
    - {rolearn: "arn:aws:iam::111122223333:role/Admin ", username: u}
    - {rolearn: "arn:aws:iam:us-east-1:111122223333:role/A", username: u}
    - {rolearn: "arn:aws:sts::111122223333:assumed-role/A/alice", username: u}
    - {rolearn: "arn:aws:iam::111122223333:role/B", rolearnLike: "arn:aws:iam::111122223333:role/B*", username: u}
    - {rolearnLike: "arn:aws:iam::*:role/B", username: u}
    - {rolearnLike: "arn:aws:iam::111122223333:role/ci/*", username: u}
    - {sso: {permissionSetName: "Dev *", accountID: "111122223333"}, username: u}
    - {sso: {permissionSetName: Dev, accountID: "1111"}, username: u}
    - {sso: {permissionSetName: Dev, accountID: "111122223333", partition: gov}, username: u}
    - {sso: {permissionSetName: Dev, accountID: "111122223333"}, username: u}
    - rolearn:arn:aws:iam::111122223333:role/C
    - {rolearn: "arn:aws:iam::111122223333:role/Dev // was role/Admin", username: u}
    - {rolearnLike: "arn:aws:iam::111122223333:role/a*", groups: [admins], rolearnLike: "arn:aws:iam::111122223333:role/b*"}
    - {sso: {permissionSetName: Admin}, groups: [admins], sso: {permissionSetName: Guest}}
  mapAccounts: |
    - 1111-2222-3333
    - {account: "111122223333"}
