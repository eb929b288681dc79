{{- if .Values.priorityClass.create -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ .Values.priorityClass.name | default (include "nfs.fullname" .) | quote }}
  labels:
    {{- include "nfs.labels" . | nindent 4 }}
value: {{ int .Values.priorityClass.value }}
description: An NFS server, whose eviction stalls every pod that uses its volumes.
{{- end }}
