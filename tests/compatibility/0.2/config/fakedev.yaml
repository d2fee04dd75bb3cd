files:
  - {path: /dev/ttyS4, links: [/dev/gps], mode: "0660"}
usb:
  - {name: zigbee, port: 1-1, vendor: "10c4", product: "ea60", serial: SN1, tty: ttyUSB0}
  - {port: 1-2.3, vendor: "2040", product: "0265", interfaces: [[dvb0.frontend0]]}
gpu:
  - {index: 0, vendor: "1002", device: "744c", driver: amdgpu, address: "0000:03:00.0", memory: 17179869184}
cpus:
  - {index: 0}
  - {index: 2, isolated: true}
uncores:
  - {package: 0, die: 0, minMhz: 800, maxMhz: 2400}
pci:
  - {address: "0000:01:00.0", vendor: "8086", device: "10c9", class: "020000", driver: igb, totalVfs: 7, vfDevice: "10ca"}
  - {address: "0000:06:00.0", vendor: "1ac1", device: "089a", class: "0880ff", driver: apex, files: [apex/apex_0]}
mdev:
  - {address: "0000:09:00.0", instances: 2}
