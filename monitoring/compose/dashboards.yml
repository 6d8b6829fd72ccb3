apiVersion: 1
providers:
  - name: ringtrue
    type: file
    options: {path: /etc/ringtrue}
