# Rendered from deploy/helm by 'make manifests'. Do not edit.
---
# Source: nfs-server-provisioner/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "nfs-server-provisioner"
  namespace: "nfs-provisioner"
  labels:
    app: "nfs-server-provisioner"
    release: "nfs-server-provisioner"
    chart: nfs-server-provisioner-2.0.0
    heritage: Helm
---
# Source: nfs-server-provisioner/templates/storageclass.yaml
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: "nfs"
  labels:
    app: "nfs-server-provisioner"
    release: "nfs-server-provisioner"
    chart: nfs-server-provisioner-2.0.0
    heritage: Helm
provisioner: "cluster.local/nfs-server-provisioner"
reclaimPolicy: Delete
volumeBindingMode: Immediate
allowVolumeExpansion: true
mountOptions:
  - vers=4.2
  - hard

---
# Source: nfs-server-provisioner/templates/claim.yaml
# Not a claim template, whose size could never be changed.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: "data-nfs-server-provisioner-0"
  namespace: "nfs-provisioner"
  labels:
    app: "nfs-server-provisioner"
    release: "nfs-server-provisioner"
    chart: nfs-server-provisioner-2.0.0
    heritage: Helm
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: "20Gi"

---
# Source: nfs-server-provisioner/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "nfs-server-provisioner"
  labels:
    app: "nfs-server-provisioner"
    release: "nfs-server-provisioner"
    chart: nfs-server-provisioner-2.0.0
    heritage: Helm
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
# Source: nfs-server-provisioner/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "nfs-server-provisioner"
  labels:
    app: "nfs-server-provisioner"
    release: "nfs-server-provisioner"
    chart: nfs-server-provisioner-2.0.0
    heritage: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "nfs-server-provisioner"
subjects:
  - kind: ServiceAccount
    name: "nfs-server-provisioner"
    namespace: "nfs-provisioner"
---
# Source: nfs-server-provisioner/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "nfs-server-provisioner"
  namespace: "nfs-provisioner"
  labels:
    app: "nfs-server-provisioner"
    release: "nfs-server-provisioner"
    chart: nfs-server-provisioner-2.0.0
    heritage: Helm
rules:
  - apiGroups: [""]
    resources: [pods]
    resourceNames: ["nfs-server-provisioner-0"]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, update, delete]
---
# Source: nfs-server-provisioner/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "nfs-server-provisioner"
  namespace: "nfs-provisioner"
  labels:
    app: "nfs-server-provisioner"
    release: "nfs-server-provisioner"
    chart: nfs-server-provisioner-2.0.0
    heritage: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "nfs-server-provisioner"
subjects:
  - kind: ServiceAccount
    name: "nfs-server-provisioner"
    namespace: "nfs-provisioner"

---
# Source: nfs-server-provisioner/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: "nfs-server-provisioner"
  namespace: "nfs-provisioner"
  labels:
    app: "nfs-server-provisioner"
    release: "nfs-server-provisioner"
    chart: nfs-server-provisioner-2.0.0
    heritage: Helm
  # PVs hold this Service's IP.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  type: ClusterIP
  # Clients must get through to reclaim their locks while the probes catch up.
  publishNotReadyAddresses: true
  selector:
    app: "nfs-server-provisioner"
    release: "nfs-server-provisioner"
  ports:
    - name: nfs
      port: 2049
      targetPort: nfs
      protocol: TCP
    - name: nfs-udp
      port: 2049
      targetPort: nfs-udp
      protocol: UDP
    - name: nlockmgr
      port: 32803
      targetPort: nlockmgr
      protocol: TCP
    - name: nlockmgr-udp
      port: 32803
      targetPort: nlockmgr-udp
      protocol: UDP
    - name: mountd
      port: 20048
      targetPort: mountd
      protocol: TCP
    - name: mountd-udp
      port: 20048
      targetPort: mountd-udp
      protocol: UDP
    - name: rquotad
      port: 875
      targetPort: rquotad
      protocol: TCP
    - name: rquotad-udp
      port: 875
      targetPort: rquotad-udp
      protocol: UDP
    - name: rpcbind
      port: 111
      targetPort: rpcbind
      protocol: TCP
    - name: rpcbind-udp
      port: 111
      targetPort: rpcbind-udp
      protocol: UDP
    - name: statd
      port: 662
      targetPort: statd
      protocol: TCP
    - name: statd-udp
      port: 662
      targetPort: statd-udp
      protocol: UDP

---
# Source: nfs-server-provisioner/templates/statefulset.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: "nfs-server-provisioner"
  namespace: "nfs-provisioner"
  labels:
    app: "nfs-server-provisioner"
    release: "nfs-server-provisioner"
    chart: nfs-server-provisioner-2.0.0
    heritage: Helm
spec:
  replicas: 1
  serviceName: "nfs-server-provisioner"
  # With OrderedReady, an upgrade could not replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: "nfs-server-provisioner"
      release: "nfs-server-provisioner"
  template:
    metadata:
      labels:
        app: "nfs-server-provisioner"
        release: "nfs-server-provisioner"
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      serviceAccountName: "nfs-server-provisioner"
      # The node's resolver, so that the address is checked as the node will resolve it.
      dnsPolicy: Default
      enableServiceLinks: false
      containers:
        - name: nfs-server-provisioner
          image: "nfs-provisioner:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - "-address-check=enforce"
            - "-address-mode=service-ip"
            - "-address-timeout=30s"
            - "-cluster-domain=cluster.local"
            - "-export-subnet=*"
            - "-grace-period=30"
            - "-keep-old-addresses=true"
            - "-lease-period=10"
            - "-max-exports=-1"
            - "-min-free=5%"
            - "-overcommit-ratio=1"
            - "-provisioner=cluster.local/nfs-server-provisioner"
            - "-quota=auto"
            - "-trash-retention=24h"
          env:
            - name: SERVICE_NAME
              value: "nfs-server-provisioner"
            - name: POD_IP
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: status.podIP
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
          ports:
            - {name: nfs, containerPort: 2049, protocol: TCP}
            - {name: nfs-udp, containerPort: 2049, protocol: UDP}
            - {name: nlockmgr, containerPort: 32803, protocol: TCP}
            - {name: nlockmgr-udp, containerPort: 32803, protocol: UDP}
            - {name: mountd, containerPort: 20048, protocol: TCP}
            - {name: mountd-udp, containerPort: 20048, protocol: UDP}
            - {name: rquotad, containerPort: 875, protocol: TCP}
            - {name: rquotad-udp, containerPort: 875, protocol: UDP}
            - {name: rpcbind, containerPort: 111, protocol: TCP}
            - {name: rpcbind-udp, containerPort: 111, protocol: UDP}
            - {name: statd, containerPort: 662, protocol: TCP}
            - {name: statd-udp, containerPort: 662, protocol: UDP}
            - {name: http, containerPort: 8080, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 5
          # Shows the reason for a refused start in `kubectl describe pod`.
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              add:
              - CHOWN
              - DAC_OVERRIDE
              - DAC_READ_SEARCH
              - FOWNER
              - FSETID
              - MKNOD
              - SETGID
              - SETUID
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsGroup: 0
            runAsUser: 0
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - {name: data, mountPath: /export}
            - {name: run, mountPath: /run/nfs-provisioner}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: "data-nfs-server-provisioner-0"
        # In memory, because the node's disk may be the data disk, and full.
        - name: run
          emptyDir: {medium: Memory}
        - name: tmp
          emptyDir: {medium: Memory}
