# Paths are relative to a copy of this folder.
clusterID: prod.example.com
server:
  stateDir: state
  generateKubeconfig: webhook.yaml
  backendMode: File,DynamicFile # mode.json replaces it
  dynamicBackendModePath: mode.json
  dynamicfilepath: dynamic.json
  scrubbedAccounts: "444455556666"
  reservedPrefixConfig:
    - backendmode: DynamicFile
      usernamePrefixReserveList: ["system:"]
  ec2DescribeInstancesQps: 20.0
  mapRoles:
    - roleARN: arn:aws:iam::111122223333:role/Admin
      username: admin:{{SessionName}}
      groups: &admins [system:masters]
    - rolearn: arn:aws:iam::111122223333:role/teams/Pathed
      username: "pathed:{{AccountID}}"
      groups: one,two
      comment: an unknown key
    - rolearnLike: arn:aws:iam::111122223333:role/dev-*
      username: dev:{{SessionNameRaw}}
      groups: [developers]
    - sso: {permissionSetName: ViewOnly, accountID: "111122223333"}
      username: sso:{{SessionName}}
      groups: [viewers]
  mapUsers:
    - userarn: arn:aws:iam::111122223333:user/Alice
      username: alice
      groups: *admins
    - userarn: arn:aws:iam::111122223333:user/Recreated
      userid: AIDAEXAMPLEGONE000001
      username: gone
  mapAccounts:
    - 012345670123
    - "444455556666"
