# A dynamic file with denies, rules that end, and rules for IAM groups.
mapRoles:
  - rolearn: arn:aws:iam::111122223333:role/Developer
    username: dev:{{SessionName}}
    groups: [developers]
  - rolearn: arn:aws:iam::111122223333:role/Developer
    username: on-call:{{SessionName}}
    groups: [system:masters]
    expires: 2999-03-31T06:00:00Z
  - rolearn: arn:aws:iam::111122223333:role/Contractor
    username: contractor:{{SessionName}}
    expires: 2020-03-31
  - sso: {permissionSetName: Audit, accountID: ["111122223333", "444455556666"]}
    username: audit:{{SessionName}}
mapGroups:
  - grouparn: arn:aws:iam::111122223333:group/Developers
    username: iam:{{UserName}}
    groups: [developers]
deny:
  - arn: arn:aws:iam::111122223333:role/Developer
    sessionName: ann@example.com
    reason: left the team
  - accessKeyID: ASIAIOSFODNN7EXAMPLE
    expires: 2020-01-02T08:00:00Z
  - account: "777788889999"
    expires: 2999-01-02
