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
  address: http://127.0.0.1
  healthAddress: 21363
  additionalSTSHosts: ["*.example.com"]
  ec2DescribeInstancesRoleARN: arn:aws:iam::111122223333:role/Describe
  sourceARN: prod
log-verbosity: loud
