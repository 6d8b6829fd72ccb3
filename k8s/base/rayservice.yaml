# One replica to a pod. Serve asks for replicas, each needs its group's resource, and so Ray's
# autoscaler adds a pod of that group. docs/deploying.md says where the sizes come from.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: ringtrue
spec:
  upgradeStrategy:
    type: NewCluster
  # The two clusters share the calls for this long. It is less than shrink-after-seconds, so that
  # the new one, which starts at the old one's size, does not shrink to its half of them.
  rayClusterDeletionDelaySeconds: 60
  serveConfigV2: |
    proxy_location: Disabled
    applications:
      - name: ringtrue
        import_path: ringtrue_services.serve.config:build
        route_prefix: null
        args:
          device: cpu
          decider-replicas: 2
          max-decider-replicas: 8
          backbone-replicas: 2
          max-backbone-replicas: 10
          shrink-after-seconds: 600
        deployments:
          - name: decider
            ray_actor_options: {num_cpus: 1, resources: {decider: 1}}
          - name: backbone
            ray_actor_options: {num_cpus: 1, resources: {backbone: 1}}
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions:
      mode: token # KubeRay makes a random one for each cluster
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
      securityContext: &container-security
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        object-store-memory: &object-store "268435456"
      template:
        metadata:
          labels:
            app.kubernetes.io/part-of: ringtrue
            app.kubernetes.io/component: head
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          enableServiceLinks: false
          securityContext: &pod-security
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          terminationGracePeriodSeconds: &grace 75
          volumes: &volumes
            - name: redis-ca
              secret:
                secretName: ringtrue
                items: [{key: redis-ca, path: redis-ca.pem}]
                optional: true
          containers:
            - name: ray
              image: ringtrue
              securityContext: *container-security
              volumeMounts: &mounts
                - {name: redis-ca, mountPath: /etc/ringtrue, readOnly: true}
              env: &env
                - name: RINGTRUE_REDIS
                  valueFrom:
                    secretKeyRef: {name: ringtrue, key: redis-url}
                - {name: RINGTRUE_REPLICA_METRICS_PORT, value: "9464"}
                - {name: RINGTRUE_LOG_LEVEL, value: info}
                # Ray keeps a replica's output in files. This is the container's own.
                - {name: RINGTRUE_LOG_FILE, value: /proc/1/fd/2}
                # On SIGTERM, Serve has this long to move a replica. The grace period is longer.
                - {name: RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S, value: "60"}
                # A batch of speech travels in its request, and not through the object store.
                - {name: RAY_max_direct_call_object_size, value: "9000000"}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              resources:
                requests: {cpu: 500m, memory: 3Gi}
                limits: {cpu: "2", memory: 3Gi}
              readinessProbe:
                httpGet: {path: /api/healthz, port: 52365}
                periodSeconds: 5
                timeoutSeconds: 5
              livenessProbe: &alive
                httpGet: {path: /api/healthz, port: 52365}
                initialDelaySeconds: 30
                periodSeconds: 10
                timeoutSeconds: 5
                failureThreshold: 12
    workerGroupSpecs:
      - groupName: decider
        minReplicas: 2
        maxReplicas: 256 # `args` sets the limit: KubeRay does not pass a change here on
        rayStartParams:
          num-cpus: "1"
          object-store-memory: *object-store
          resources: '"{\"decider\": 1}"'
        template:
          metadata:
            labels: &decider
              app.kubernetes.io/part-of: ringtrue
              app.kubernetes.io/component: decider
          spec:
            automountServiceAccountToken: false
            enableServiceLinks: false
            securityContext: *pod-security
            terminationGracePeriodSeconds: *grace
            volumes: *volumes
            topologySpreadConstraints:
              - maxSkew: 1
                topologyKey: kubernetes.io/hostname
                whenUnsatisfiable: ScheduleAnyway
                labelSelector: {matchLabels: *decider}
            containers:
              - name: ray
                image: ringtrue
                securityContext: *container-security
                volumeMounts: *mounts
                env: *env
                ports:
                  - {name: replica, containerPort: 9464}
                resources:
                  requests: {cpu: "1", memory: 1536Mi}
                  limits: {cpu: "2", memory: 5Gi} # 20,000 open calls, all in mid-window
                readinessProbe: &replica-runs
                  tcpSocket: {port: replica}
                  periodSeconds: 5
                livenessProbe: *alive
      - groupName: backbone
        minReplicas: 2
        maxReplicas: 256
        rayStartParams:
          num-cpus: "1"
          object-store-memory: *object-store
          resources: '"{\"backbone\": 1}"'
        template:
          metadata:
            labels: &backbone
              app.kubernetes.io/part-of: ringtrue
              app.kubernetes.io/component: backbone
          spec:
            automountServiceAccountToken: false
            enableServiceLinks: false
            securityContext: *pod-security
            terminationGracePeriodSeconds: *grace
            volumes: *volumes
            topologySpreadConstraints:
              - maxSkew: 1
                topologyKey: kubernetes.io/hostname
                whenUnsatisfiable: ScheduleAnyway
                labelSelector: {matchLabels: *backbone}
            containers:
              - name: ray
                image: ringtrue
                securityContext: *container-security
                volumeMounts: *mounts
                env: *env
                ports:
                  - {name: replica, containerPort: 9464}
                resources:
                  requests: {cpu: "1", memory: 1Gi}
                  limits: {cpu: "2", memory: 3Gi}
                readinessProbe: *replica-runs
                livenessProbe: *alive
