kind: ConfigMap
metadata: {name: aws-auth}
data:
  mapAccounts: 111122223333
