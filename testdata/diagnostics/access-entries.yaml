apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
accessConfig:
  accessEntries:
    - principalARN: arn:aws:iam::111122223333:role/A
