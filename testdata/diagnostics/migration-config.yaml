defaultRole: arn:aws:iam::111122223333:role/Admin
server:
  backendMode: MountedFile,EKSConfigMap,DynamicFile
  dynamicfilepath: rules.json
  mapRoles:
    - {rolearn: "arn:aws:iam::111122223333:role/Same", username: same, groups: "a,b"}
    - {rolearn: "arn:aws:sts::111122223333:assumed-role/A/alice", username: alice}
    - {rolearn: "arn:aws:iam::111122223333:role/ci/eu/builder", username: ci}
    - {sso: {permissionSetName: Dev, accountID: "111122223333"}, username: dev}
    - {sso: {permissionSetName: Dev, accountID: "111122223333", partition: aws-cn}, username: dev}
    - {rolearnLike: "arn:aws:iam::111122223333:role/dev-*", username: dev}
    - {rolearn: "arn:aws:iam::111122223333:role/B", userid: AROAB, username: b}
    - {rolearn: "arn:aws:iam::111122223333:role/C"}
    - {rolearn: "arn:aws:iam::111122223333:role/D", username: 1.10, groups: ["", true]}
  mapAccounts: [012345670123, 555566667777]
  mapUsers: [{userarn: "arn:aws:sts::111122223333:assumed-role/J/", username: j}]
  scrubbedAccounts: 444455556666,555566667777
  reservedPrefixConfig: [{backendmode: ConfigMap, usernamePrefixReserveList: ["system:"]}]
log-verbosity: error
