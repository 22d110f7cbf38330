# Workers keep their state in Kafka, so they need no volume and no stable name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamproc
  labels:
    app.kubernetes.io/name: streamproc
spec:
  replicas: 3
  minReadySeconds: 15
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: streamproc
  template:
    metadata:
      labels:
        app.kubernetes.io/name: streamproc
    spec:
      # The Service would otherwise set STREAMPROC_PORT to a tcp:// address, which is read as --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: streamproc
      containers:
        - name: worker
          image: streamproc
          args: [serve]
          ports:
            - name: http
              containerPort: 6066
          envFrom:
            - configMapRef:
                name: streamproc
            - secretRef:
                name: streamproc
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: STREAMPROC_ADVERTISE_URL
              value: http://$(POD_IP):6066
          resources:
            # No limit on CPU: a throttled worker misses heartbeats and loses its partitions.
            requests:
              cpu: "1"
              memory: 4Gi
            limits:
              memory: 4Gi
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          # Slow to fail, so that a short rebalance does not take every worker out of the Service at once.
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 4
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Lets the Service stop routing here before the worker stops listening.
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 256Mi
