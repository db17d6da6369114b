clusterID: c
server:
  mapUsers:
    - userARN: arn:aws:iam::111122223333:user/ops
      username: ops
  mapRoles:
    - roleARN: arn:aws:iam::111122223333:role/Admin
      username: "admin:{{SessionName}}"
      groups: [system:masters, dev]
    - roleARN: arn:aws:iam::111122223333:role/Node
      username: "system:node:{{EC2PrivateDNSName}}"
      groups: [system:nodes]
    - roleARN: arn:aws:iam::999988887777:role/Hidden
      username: "u:{{AccountID}}"
      groups: ["k:{{AccessKeyID}}", plain]
    - roleARN: arn:aws:iam::999988887777:role/HiddenPinned
      userid: AROAOTHER
      username: pinned
    - roleARN: arn:aws:iam::999988887777:role/HiddenReserved
      username: "reserved:{{AccountID}}"
    - roleARN: arn:aws:iam::999988887777:role/HiddenNameless
  scrubbedAccounts: ["999988887777"]
