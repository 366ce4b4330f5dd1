# It needs your image's name below, and a Secret `monitor` with DATABASE_URL and MONITOR_PASSWORD.
# For the source below, build the image with --build-arg EXTRAS=postgresql,s3.
apiVersion: v1
kind: ConfigMap
metadata:
  name: monitor
data:
  monitor.yaml: |
    database: "${DATABASE_URL}"
    output: ../reports
    serve:
      password: "${MONITOR_PASSWORD}"
    models:
      card-fraud:
        predictions: s3://risk/scores/*.parquet
        threshold: 0.5
        floors:
          - {metric: recall, min: 0.8}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: monitor
spec:
  # During a roll-out, the old pod and the new one take turns at the database.
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: monitor}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set variables named MONITOR_* for the Service below.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: monitor
          image: registry.example.com/monitor:0.2.1
          envFrom:
            - secretRef: {name: monitor}
          ports:
            - {name: http, containerPort: 8080}
          # /healthz fails after a failed run, which is when people need the reports and a restart would not help.
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            tcpSocket: {port: http}
          livenessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /data/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: config, configMap: {name: monitor}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: monitor
spec:
  selector: {app.kubernetes.io/name: monitor}
  ports:
    - {name: http, port: 80, targetPort: http}
