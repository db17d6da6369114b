# Whoever assumes the role Developer logs in as developer:SESSION, in the group
# developers. Bind that group to a Role or ClusterRole to give it rights.
# Apply iamidentitymapping.yaml first, and put CRD in the server's backendMode.
apiVersion: iamauthenticator.k8s.aws/v1alpha1
kind: IAMIdentityMapping
metadata:
  name: developer
spec:
  arn: arn:aws:iam::111122223333:role/Developer
  username: "developer:{{SessionName}}"
  groups:
    - developers
