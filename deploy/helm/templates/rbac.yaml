apiVersion: v1
kind: ServiceAccount
metadata:
  name: aws-iam-authenticator
  namespace: kube-system
---
# For the EKSConfigMap backend.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: aws-iam-authenticator-aws-auth
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [aws-auth]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: aws-iam-authenticator-aws-auth
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: aws-iam-authenticator-aws-auth}
subjects:
  - {kind: ServiceAccount, name: aws-iam-authenticator, namespace: kube-system}
---
# For the CRD backend, whose objects belong to no namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: aws-iam-authenticator
rules:
  - apiGroups: [iamauthenticator.k8s.aws]
    resources: [iamidentitymappings]
    verbs: [list, watch]
  - apiGroups: [iamauthenticator.k8s.aws]
    resources: [iamidentitymappings/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: aws-iam-authenticator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: aws-iam-authenticator}
subjects:
  - {kind: ServiceAccount, name: aws-iam-authenticator, namespace: kube-system}
