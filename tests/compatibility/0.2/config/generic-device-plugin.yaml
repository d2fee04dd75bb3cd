domain: squat.ai
log-level: debug
listen: ":9090"
devices:
  - name: zigbee
    groups:
      - usb: [{vendor: "10c4", product: "ea60", serial: SN1}]
  - name: serial
    groups:
      - count: 2
        paths:
          - {path: "/dev/ttyUSB*", mountPath: /dev/serial0, permissions: rw}
          - {path: /dev/serial, type: Mount, readOnly: true, limit: 4, optional: true}
