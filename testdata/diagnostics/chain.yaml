server:
  backendMode: [MountedFile, DynamicFile]
  dynamicfilepath: missing.json
  dynamicfileUserIDStrict: true
  dynamicBackendModePath: diagnostics/mode.json
  reservedPrefixConfig:
    - {backendmode: DynamicFile, usernamePrefixReserveList: ["system:"]}
  mapRoles:
    - {rolearn: "arn:aws-cn:iam::111122223333:role/A", username: a}
  mapAccounts: ["444455556666"]
