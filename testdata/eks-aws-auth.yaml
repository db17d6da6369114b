# The kinds of rule that EKS, eksctl, Karpenter and other services ask for.
apiVersion: v1
kind: ConfigMap
metadata:
  name: aws-auth
  namespace: kube-system
data:
  mapRoles: |
    - groups: [system:bootstrappers, system:nodes]
      rolearn: arn:aws:iam::111122223333:role/KarpenterNodeRole-prod
      username: system:node:{{EC2PrivateDNSName}}
    - groups: [system:bootstrappers, system:nodes, system:node-proxier]
      rolearn: arn:aws:iam::111122223333:role/FargatePodExecutionRole
      username: system:node:{{SessionName}}
    - groups: [system:bootstrappers, system:nodes, eks:kube-proxy-windows]
      rolearn: arn:aws:iam::111122223333:role/WindowsNodeRole
      username: system:node:{{EC2PrivateDNSName}}
    - rolearn: arn:aws:iam::111122223333:role/AWSServiceRoleForAmazonEMRContainers
      username: emr-containers
    - groups: [system:masters]
      rolearn: arn:aws:iam::111122223333:role/AWSReservedSSO_AdministratorAccess_0f1e2d3c4b5a6978
      username: admin:{{AccountID}}:{{SessionName}}
    - groups: [system:testers, system:authenticated, eks-console-dashboard-full-access-group]
      rolearn: arn:aws:iam::111122223333:role/Tester
      username: tester
  mapUsers: |
    - groups: [system:masters]
      userarn: arn:aws:iam::111122223333:user/jose
      username: josé
