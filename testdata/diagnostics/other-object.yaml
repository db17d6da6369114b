kind: ConfigMap
metadata: {name: aws-auht}
