# docs/reference.md describes every value.

replicaCount: 1
nameOverride: ""
fullnameOverride: ""

image:
  repository: nfs-provisioner
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# What goes into the server field of new PVs. Read docs/addresses.md before you choose a name.
address:
  mode: service-ip
  hostname: ""
  clusterDomain: cluster.local
  check: enforce
  timeout: 30s
  keepOld: true

exportSubnet: "*"
maxExports: -1
gracePeriod: 30
leasePeriod: 10
extraArgs: {}

# Size limits: auto, hard, soft or none. hard adds the capability SYS_ADMIN; see docs/sizes.md.
quota: auto
# The multiple of the disk that may be promised to claims. 0 is no bound.
overcommitRatio: 1
# Counts the disk as no larger than this. Set it if the disk is a directory of a node's file system.
capacity: ""

# How long a deleted volume can be restored. Under minFree, the trash is purged sooner.
trashRetention: 24h
minFree: 5%
# Only for a disk that replaces one whose data is gone for good. Set it back afterwards.
acceptBlankDisk: false

# The disk that holds every volume.
persistence:
  # false keeps all data in an emptyDir, which is erased whenever the pod is replaced.
  enabled: true
  existingClaim: ""
  storageClass: ""
  accessMode: ReadWriteOnce
  size: 20Gi

storageClass:
  create: true
  name: nfs
  defaultClass: false
  provisionerName: ""
  allowVolumeExpansion: true
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
  parameters: {}
  mountOptions: [vers=4.2, hard]
extraStorageClasses: []

service:
  type: ClusterIP
  clusterIP: ""
  externalIPs: []
  ipFamilies: []
  ipFamilyPolicy: ""
  annotations: {}
  nfsPort: 2049
  nlockmgrPort: 32803
  mountdPort: 20048
  rquotadPort: 875
  rpcbindPort: 111
  statdPort: 662

rbac:
  create: true
  serviceAccountName: default

priorityClass:
  create: false
  name: ""
  value: 1000000

resources:
  requests:
    cpu: 100m
    memory: 256Mi

nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podSecurityContext: {}
# Merged over the container's own. Capabilities are added to those that the server needs.
securityContext: {}
