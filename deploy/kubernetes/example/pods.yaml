# Two pods that share one claim. `kubectl logs -f reader` shows what the writer appends.
apiVersion: v1
kind: Pod
metadata:
  name: writer
spec:
  terminationGracePeriodSeconds: 1
  securityContext: {runAsUser: 1000}
  containers:
    - name: writer
      image: busybox:1.37
      command: [sh, -c, "while sleep 1; do date >>/shared/log; done"]
      volumeMounts:
        - {name: shared, mountPath: /shared}
  volumes:
    - name: shared
      persistentVolumeClaim: {claimName: shared}
---
apiVersion: v1
kind: Pod
metadata:
  name: reader
spec:
  terminationGracePeriodSeconds: 1
  securityContext: {runAsUser: 1001}
  containers:
    - name: reader
      image: busybox:1.37
      command: [sh, -c, "while sleep 1; do tail -n 1 /shared/log; done"]
      volumeMounts:
        - {name: shared, mountPath: /shared, readOnly: true}
  volumes:
    - name: shared
      persistentVolumeClaim: {claimName: shared}
