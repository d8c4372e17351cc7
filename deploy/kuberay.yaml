# The service on a Ray cluster's head, with the home, and an engine replica on each node. See docs/deploying.md.
apiVersion: v1
kind: ConfigMap
metadata: { name: ringfence }
data:
  settings.toml: |
    [listen]
    address = "0.0.0.0"
    certificate = "/etc/ringfence/tls/tls.crt"
    key = "/etc/ringfence/tls/tls.key"

    [engine]
    replicas = 3
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: ringfence }
spec:
  accessModes: [ReadWriteOncePod] # one sequencer, on a block device: the journal is SQLite
  resources: { requests: { storage: 100Gi } }
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ringfence
  annotations: { ray.io/overwrite-container-cmd: "true" }
spec:
  rayVersion: 2.61.0
  authOptions: { mode: token }
  headGroupSpec:
    rayStartParams: { include-dashboard: "false", disable-usage-stats: "true" }
    template:
      metadata:
        labels: { app: ringfence }
      spec:
        automountServiceAccountToken: false
        terminationGracePeriodSeconds: 60
        securityContext: &unprivileged-pod
          runAsNonRoot: true
          runAsUser: 10001
          fsGroup: 10001
          fsGroupChangePolicy: OnRootMismatch # or each start would open the home's secrets to the group
          seccompProfile: { type: RuntimeDefault }
        containers:
          - name: ringfence
            image: &image ringfence:latest # as you pushed it
            command: [bash, -ec]
            args:
              - |
                install -d -m 700 /data/home
                ln -sf /etc/ringfence/settings/settings.toml /data/home/
                eval "${KUBERAY_GEN_RAY_START_CMD/--block/}"
                exec ringfence serve
            env:
              - { name: RAY_ADDRESS, value: "127.0.0.1:6379" }
            envFrom:
              - configMapRef: { name: ringfence-ray }
              - secretRef: { name: ringfence-neo4j }
            ports:
              - { name: gcs-server, containerPort: 6379 }
              - { name: grpc, containerPort: 50051 }
              - { name: https, containerPort: 8080 }
            # KubeRay's own probes ask Ray's dashboard, which is not installed.
            startupProbe: { tcpSocket: { port: 6379 }, failureThreshold: 30 }
            livenessProbe: { tcpSocket: { port: 6379 } }
            readinessProbe: { tcpSocket: { port: 50051 }, periodSeconds: 2 }
            resources:
              requests: { cpu: "4", memory: 12Gi }
              limits: { memory: 12Gi }
            securityContext: &unprivileged
              allowPrivilegeEscalation: false
              capabilities: { drop: [ALL] }
            volumeMounts:
              - { name: data, mountPath: /data }
              - { name: settings, mountPath: /etc/ringfence/settings }
              - { name: tls, mountPath: /etc/ringfence/tls }
        volumes:
          - { name: data, persistentVolumeClaim: { claimName: ringfence } }
          - { name: settings, configMap: { name: ringfence } }
          - { name: tls, secret: { secretName: ringfence-tls, defaultMode: 288 } } # 0440
  workerGroupSpecs:
    - groupName: engines
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: { node-manager-port: "6380" }
      template:
        metadata:
          labels: { app: ringfence }
        spec:
          automountServiceAccountToken: false
          securityContext: *unprivileged-pod
          containers:
            - name: engine
              image: *image
              command: [bash, -ec]
              args: ['eval "exec $KUBERAY_GEN_RAY_START_CMD"']
              envFrom:
                - configMapRef: { name: ringfence-ray }
              startupProbe: { tcpSocket: { port: 6380 }, failureThreshold: 30 }
              livenessProbe: { tcpSocket: { port: 6380 } }
              readinessProbe: { tcpSocket: { port: 6380 } }
              resources:
                requests: { cpu: "2", memory: 8Gi }
                limits: { memory: 8Gi }
              securityContext: *unprivileged
              volumeMounts: [{ name: data, mountPath: /data }] # for compiled kernels
          volumes: [{ name: data, emptyDir: {} }]
---
# As engine/cluster.py sets them for a private Ray.
apiVersion: v1
kind: ConfigMap
metadata: { name: ringfence-ray }
data:
  RAY_USAGE_STATS_ENABLED: "0"
  RAY_USAGE_STATS_REPORT_URL: nowhere
  RAY_memory_monitor_refresh_ms: "0"
  RAY_worker_niceness: "0"
  RAY_worker_oom_score_adjustment: "0"
  RAY_task_events_report_interval_ms: "0"
  RAY_enable_metrics_collection: "0"
  RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO: "0"
  RAY_AUTH_MODE: token
---
apiVersion: v1
kind: Service
metadata: { name: ringfence }
spec:
  selector: { app: ringfence, ray.io/node-type: head }
  ports:
    - { name: grpc, port: 50051 }
    - { name: https, port: 8080 }
---
# Ray's own traffic is not encrypted, and whoever joins it runs code beside the home.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: ringfence }
spec:
  podSelector: { matchLabels: { app: ringfence } }
  ingress:
    - from: [{ podSelector: { matchLabels: { app: ringfence } } }]
    - ports: [{ port: 50051 }, { port: 8080 }]
