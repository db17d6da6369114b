kind: ConfigMap
metadata: {name: another-program}
data:
  config.yaml: |
    server: {port: 8080}
---
kind: ConfigMap
metadata: {name: auth}
data:
  config.yaml: |
    clusterID: prod
    featureGates: {SSORoleMatch: true}
    server:
      partition: aws-cn
      prot: 443
      backendMode: [MountedFile, EKSConfigMap]
      reservedPrefixConfig:
        - {backendmode: EKSConfigMap, usernamePrefixReserveList: ["admin:"]}
      mapRoles:
        - sso: {permissionSetName: Dev, accountID: "111122223333", partition: aws-cn}
        - rolearn: arn:aws:iam::111122223333:role/Admin
---
kind: ConfigMap
metadata: {name: aws-auth}
data:
  mapUsers: |
    - userarn: arn:aws-cn:iam::111122223333:user/Ann
      username: admin:ann
