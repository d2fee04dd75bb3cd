from fakedev import Tree
from fakedev.usb import UsbDevice
from plugin.host import device_files
from plugin.host.hardware import Host


def test_each_file_below_a_folder_comes_with_its_class(tmp_path):
    spec = UsbDevice("1-1", "0403", "6001", tty="ttyUSB3", interfaces=(("video9", "video10"), ("pcmC1D0c",)))
    host = Host(Tree.create(tmp_path, devices=[spec]).root)
    files = device_files.below(host, spec.sysfs)
    assert [(file.subsystem, file.path) for file in files] == [
        ("tty", "/dev/ttyUSB3"),
        ("video4linux", "/dev/video9"),
        ("video4linux", "/dev/video10"),
        ("sound", "/dev/snd/pcmC1D0c"),
    ]
    assert [device_files.folder_of(host, file.path) for file in files] == [file.sysfs for file in files]
