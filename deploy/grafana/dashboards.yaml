apiVersion: 1
providers:
  - name: crewpool
    folder: crewpool
    type: file
    options:
      path: /etc/crewpool/dashboards
