# Has the server check each write to aws-auth and to IAMIdentityMappings; see
# docs/operating.md. Also set server.admissionWebhook: aws-iam-authenticator.
# It needs Kubernetes 1.30 or later.
#
# The policy comes first, so that the right to patch never exists without it.
# RBAC cannot limit that right to caBundle, and whoever can change a webhook's
# URL and rules can read any write in the cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: aws-iam-authenticator
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [validatingwebhookconfigurations]
        resourceNames: [aws-iam-authenticator]
        operations: [UPDATE]
  matchConditions:
    # Servers are known by their rights, as a static pod has no ServiceAccount to name.
    - name: may-not-delete
      expression: "!authorizer.requestResource.check('delete').allowed()"
  variables:
    - {name: before, expression: dyn(oldObject)}
    - {name: after, expression: dyn(object)}
  validations:
    # The API server itself changes the three fields that are left out.
    - expression: >-
        [variables.before.metadata, variables.after.metadata].all(side, side.all(key,
          key in ['resourceVersion', 'generation', 'managedFields'] ||
          variables.before.metadata[?key] == variables.after.metadata[?key]))
      reason: Forbidden
      message: whoever may not delete this object may change only caBundle, and not its metadata
    - expression: >-
        variables.before.?webhooks.orValue([]).map(hook, hook.name) ==
          variables.after.?webhooks.orValue([]).map(hook, hook.name) &&
        variables.before.?webhooks.orValue([]).all(was, variables.after.webhooks.all(now, was.name != now.name ||
          [was, now].all(side,
            side.all(key, key == 'clientConfig' || was[?key] == now[?key]) &&
            side.clientConfig.all(key, key == 'caBundle' || was.clientConfig[?key] == now.clientConfig[?key]))))
      reason: Forbidden
      message: whoever may not delete this object may change only caBundle
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: aws-iam-authenticator
spec:
  policyName: aws-iam-authenticator
  validationActions: [Deny]
---
# Each server adds its own certificate to caBundle. If server.port is not 21362,
# change both URLs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: aws-iam-authenticator
webhooks:
  - name: aws-auth.iamauthenticator.k8s.aws
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore # while the server is down, writes go through unchecked
    timeoutSeconds: 3
    clientConfig:
      url: https://127.0.0.1:21362/admit
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kube-system}
    matchConditions:
      # In a deletion in bulk, request.name is absent.
      - name: only-aws-auth
        expression: "(oldObject != null ? oldObject : object).metadata.name == 'aws-auth'"
  - name: iamidentitymappings.iamauthenticator.k8s.aws
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      url: https://127.0.0.1:21362/admit
    rules:
      - apiGroups: [iamauthenticator.k8s.aws]
        apiVersions: [v1alpha1]
        resources: [iamidentitymappings]
        operations: [CREATE, UPDATE, DELETE]
        scope: Cluster
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: aws-iam-authenticator-admission
rules:
  # Never add delete, which would lift the policy above.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [aws-iam-authenticator]
    verbs: [get, list, watch, patch]
---
# For a static pod, add the user of the server's kubeconfig as a subject.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: aws-iam-authenticator-admission
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: aws-iam-authenticator-admission}
subjects:
  - {kind: ServiceAccount, name: aws-iam-authenticator, namespace: kube-system}
