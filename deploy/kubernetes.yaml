# Replicas in front of a bucket, for Kubernetes 1.30 or later. Set the image and the source.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hyperslab
data:
  hyperslab.toml: |
    log_format = "json"

    [sources.data]
    location = "s3://example-bucket"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hyperslab
spec:
  selector:
    matchLabels: { app: hyperslab }
  template:
    metadata:
      labels: { app: hyperslab }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8080" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before SIGTERM, then shutdown_timeout.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: hyperslab }
      containers:
        - name: hyperslab
          image: hyperslab:0.1.0
          args: [serve, --config, /etc/hyperslab/hyperslab.toml]
          # For HYPERSLAB_TOKEN and the cloud's credentials.
          envFrom:
            - secretRef: { name: hyperslab }
          ports:
            - { name: http, containerPort: 8080 }
          # The cache and the working memory each take a quarter of the memory limit.
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { cpu: "4", memory: 4Gi }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
          # At max_connections this fails too, so a restart waits for a minute of failures.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Requests keep arriving until every node has dropped this pod from the Service.
            preStop:
              sleep: { seconds: 5 }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/hyperslab, readOnly: true }
      volumes:
        - name: config
          configMap: { name: hyperslab }
---
apiVersion: v1
kind: Service
metadata:
  name: hyperslab
spec:
  selector: { app: hyperslab }
  ports:
    - { name: http, port: 80, targetPort: http }
---
# Scales on CPU alone: a full cache is no sign of load.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: hyperslab
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: hyperslab }
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hyperslab
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: hyperslab }
