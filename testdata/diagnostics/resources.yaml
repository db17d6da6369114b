apiVersion: iamauthenticator.k8s.aws/v1alpha1
kind: IAMIdentityMapping
metadata: {name: first}
spec: {arn: "arn:aws:iam::111122223333:role/A", username: first}
---
apiVersion: iamauthenticator.k8s.aws/v1alpha1
kind: IAMIdentityMapping
metadata: {name: second}
spec: {arn: "arn:aws:iam::111122223333:role/A", username: second}
---
apiVersion: iamauthenticator.k8s.aws/v1alpha1
kind: IAMIdentityMapping
metadata: {name: third}
spec:
  rolearn: arn:aws:iam::111122223333:role/B
  username: third
  groups: developers
  userID: AROAB
---
apiVersion: iamauthenticator.k8s.aws/v1alpha1
kind: IAMIdentityMapping
metadata: {name: two-arns}
spec: {arn: "arn:aws:iam::111122223333:role/C", arn: "arn:aws:iam::111122223333:role/D"}
