server:
  mapUsers:
    - userARN: arn:aws:iam::111122223333:user/ops
      username: ops
  mapGroups:
    - grouparn: arn:aws:iam::111122223333:group/Readers
      groups: [readers]
    - grouparn: arn:aws:iam::111122223333:group/Developers
      username: "iam:{{UserName}}"
      groups: [developers]
    - grouparn: arn:aws:iam::444455556666:group/Developers
      username: "away:{{UserName}}"
    - grouparn: arn:aws:iam::999988887777:group/Developers
      username: hidden
  mapRoles:
    - roleARN: arn:aws:iam::111122223333:role/Admin
      username: admin
    - roleARN: arn:aws:iam::111122223333:role/Node
      username: "node:{{EC2PrivateDNSName}}"
    - roleARN: arn:aws:iam::111122223333:role/OtherNode
      username: "node:{{EC2PrivateDNSName}}"
    - roleARN: arn:aws:iam::444455556666:role/Node
      username: "node:{{EC2PrivateDNSName}}"
    - roleARN: arn:aws:iam::777788889999:role/Node
      username: "node:{{EC2PrivateDNSName}}"
  mapAccounts: ["111122223333", "777788889999"]
