apiVersion: v2
name: nfs-server-provisioner
description: Turns one disk into many ReadWriteMany volumes, served over NFS
type: application
version: 2.0.0
appVersion: 0.1.0
keywords: [nfs, storage, readwritemany]
