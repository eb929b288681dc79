{{- if and .Values.persistence.enabled (not .Values.persistence.existingClaim) -}}
# Not a claim template, whose size could never be changed.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "nfs.claim" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nfs.labels" . | nindent 4 }}
  annotations:
    {{- include "nfs.keep" . | nindent 4 }}
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ ternary "" . (eq . "-") | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size | quote }}
{{- end }}
