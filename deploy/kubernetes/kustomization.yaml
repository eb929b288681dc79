apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - server.yaml
images:
  - name: nfs-provisioner
    # Put the image that you pushed here.
    newName: nfs-provisioner
