# Only for clusters with the Prometheus Operator, so kustomization.yaml leaves it out.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: streamproc
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: streamproc
  podMetricsEndpoints:
    - port: http
      authorization:
        credentials:
          name: streamproc
          key: STREAMPROC_METRICS_TOKEN
