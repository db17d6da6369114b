apiVersion: v1
kind: ConfigMap
metadata: {name: aws-auth, namespace: kube-system}
data:
  mapRoles: |
    - {rolearn: "arn:aws:iam::111122223333:role/Admin", username: admin, groups: ["system:masters", ops]}
    - {rolearn: "arn:aws:iam::111122223333:role/Dev", username: "dev:{{SessionName}}", groups: [developers]}
    - {rolearn: "arn:aws:iam::111122223333:role/ci-deploy", username: deployer, groups: [deployers]}
    - {rolearnLike: "arn:aws:iam::111122223333:role/ci-*", username: "ci:{{SessionName}}", groups: [builders]}
    - {rolearnLike: "arn:aws:iam::111122223333:role/*-prod", username: prod, groups: ["team:{{SessionName}}"]}
    - {rolearn: "arn:aws:iam::111122223333:role/Contractor", username: contractor, expires: 2100-03-31}
    - {rolearn: "arn:aws:iam::111122223333:role/OnCall", username: on-call, groups: [ops], expires: 2100-01-01}
    - {rolearn: "arn:aws:iam::111122223333:role/OnCall", username: on-call, groups: [viewers]}
  mapUsers: |
    - {userarn: "arn:aws:iam::111122223333:user/Alice", username: alice, groups: [auditors]}
    - {userarn: "arn:aws:iam::111122223333:user/Bob", username: bob, groups: [auditors]}
  mapGroups: |
    - {grouparn: "arn:aws:iam::111122223333:group/Ops", username: "ops:{{UserName}}", groups: [ops]}
    - {grouparn: "arn:aws:iam::111122223333:group/Dev", username: "dev:{{UserName}}", groups: [developers]}
  mapAccounts: |
    - "444455556666"
