kind: ConfigMap
metadata: {name: aws-auth}
data: |
  mapRoles: []
