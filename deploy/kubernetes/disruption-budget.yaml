apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamproc
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: streamproc
