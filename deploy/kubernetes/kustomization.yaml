# kubectl create secret generic streamproc --from-env-file deploy/.env && kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
images:
  # Add `newName` with the registry that you pushed the image to.
  - name: streamproc
    newTag: 0.1.0
configMapGenerator:
  # Any setting may go here. A change restarts the workers, one at a time.
  - name: streamproc
    literals:
      - STREAMPROC_BROKER=kafka:9092
      - STREAMPROC_SLOT=1h
      - STREAMPROC_WINDOW=14d
