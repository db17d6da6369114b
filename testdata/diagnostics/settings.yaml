clusterId: example
cluster: example
cache: yes
mapRoles: []
sever: {port: 1}
server: {port: 1}
server:
  port: eighty
  hostname: [a, b]
  partition: aws-china
  scrubbedAccounts: [1111]
  backendMode: File ConfigMaps File DynamicFile
  reservedPrefixConfig:
    - {backendmode: Dynamic, usernamePrefixReserveList: ["system:"]}
    - {backendmode: CRD, usernamePrefixReserveList: ["system:"]}
    - {backendmode: CRD, usernamePrefixReserveList: ["eks:"]}
log-verbosity: loud
