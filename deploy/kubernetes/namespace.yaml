apiVersion: v1
kind: Namespace
metadata:
  name: nfs-provisioner
  labels:
    # The level "baseline" forbids DAC_READ_SEARCH, without which files cannot be served over NFS.
    pod-security.kubernetes.io/enforce: privileged
