# Has the Prometheus Operator scrape the server; see docs/metrics.md. The server
# needs --metrics-address=:21364, or metricsAddress in its config.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: aws-iam-authenticator
  namespace: kube-system
spec:
  # The DaemonSet's pods and the static pods share no label, so the container's
  # name picks them out below.
  selector: {}
  podMetricsEndpoints:
    # No port is named, since the pods declare none: on the host's network, a
    # declared port would keep a second pod off the node during an upgrade.
    - path: /metrics
      relabelings:
        - action: keep
          sourceLabels: [__meta_kubernetes_pod_container_name]
          regex: aws-iam-authenticator
        - sourceLabels: [__meta_kubernetes_pod_ip]
          regex: "([0-9.]+)" # IPv4
          targetLabel: __address__
          replacement: "${1}:21364"
        - sourceLabels: [__meta_kubernetes_pod_ip]
          regex: "(.*:.*)" # IPv6
          targetLabel: __address__
          replacement: "[${1}]:21364"
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        - targetLabel: job # alerts.yaml selects by it
          replacement: aws-iam-authenticator
