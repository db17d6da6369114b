apiVersion: v1
kind: ConfigMap
metadata: {name: aws-auth, namespace: kube-system}
data:
  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/A
      username: {{SessionName}}
  mapUsers: ""
  mapUsers:
    - userarn: arn:aws:iam::111122223333:user/Alice
  mapAccounts: |
    111122223333
    444455556666
mapUsers: |
  - userarn: arn:aws:iam::111122223333:user/Bob
---
kind: ConfigMap
metadata: {name: aws-auth}
