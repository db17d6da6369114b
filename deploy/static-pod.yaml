# The server as a static pod; see docs/deploy.md. Write the config to
# /etc/aws-iam-authenticator/config.yaml, replace both images with yours, and
# copy this file to /etc/kubernetes/manifests on each control plane node.
apiVersion: v1
kind: Pod
metadata:
  name: aws-iam-authenticator
  namespace: kube-system
  labels:
    # Not the DaemonSet's label, or its controller would claim this pod.
    component: aws-iam-authenticator
    tier: control-plane
spec:
  priority: 2000001000 # of system-node-critical, which the kubelet cannot look up
  hostNetwork: true # kube-apiserver calls localhost
  dnsPolicy: Default
  priorityClassName: system-node-critical
  securityContext:
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    # The kubelet makes host directories for root. This makes the certificate
    # and the webhook kubeconfig if the node has none, and gives the key to the
    # server's user.
    - name: init
      image: localhost/aws-iam-authenticator:dev
      imagePullPolicy: IfNotPresent
      args:
        - init
        - --config=/etc/aws-iam-authenticator/config.yaml
        - --state-dir=/var/aws-iam-authenticator
        - --generate-kubeconfig=/etc/kubernetes/aws-iam-authenticator/kubeconfig.yaml
        - --owner=65532
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 384Mi}
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
          add: [CHOWN, DAC_OVERRIDE] # to give the key away, and to read it afterwards
      volumeMounts:
        - {name: config, mountPath: /etc/aws-iam-authenticator, readOnly: true}
        - {name: state, mountPath: /var/aws-iam-authenticator}
        - {name: output, mountPath: /etc/kubernetes/aws-iam-authenticator}
  containers:
    - name: aws-iam-authenticator
      image: localhost/aws-iam-authenticator:dev
      imagePullPolicy: IfNotPresent
      args:
        - server
        - --config=/etc/aws-iam-authenticator/config.yaml
        - --state-dir=/var/aws-iam-authenticator
        - --kubeconfig-pregenerated
        - --health-address=127.0.0.1:21363
      env:
        - {name: GOMEMLIMIT, value: 320MiB} # keep it below the memory limit
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 384Mi}
      # Without a host, the kubelet would call the node's own address.
      livenessProbe:
        httpGet: {host: 127.0.0.1, port: 21363, path: /healthz}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {host: 127.0.0.1, port: 21363, path: /readyz}
        timeoutSeconds: 5
        periodSeconds: 5
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - {name: config, mountPath: /etc/aws-iam-authenticator, readOnly: true}
        - {name: state, mountPath: /var/aws-iam-authenticator, readOnly: true}
  volumes:
    - name: config
      hostPath: {path: /etc/aws-iam-authenticator, type: Directory}
    - name: state
      hostPath: {path: /var/aws-iam-authenticator, type: DirectoryOrCreate}
    - name: output
      hostPath: {path: /etc/kubernetes/aws-iam-authenticator, type: DirectoryOrCreate}
