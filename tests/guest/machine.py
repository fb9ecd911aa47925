"""Booting the guest to run one shell script."""

import base64
import io
import re
import shutil
import tarfile

from support import need, run

from guest import image

# Counts are exact only with one CPU and a clock that follows the instructions.
COUNTING = ("-smp", "1", "-icount", "shift=1,sleep=off")
PARALLEL = ("-smp", "2", "-accel", "tcg,thread=multi")
_INIT = """#!/busybox sh
/busybox mkdir -p /proc /sys /dev /tmp /out /etc /bin /lib; /busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
[ -e /lib/ld-linux-aarch64.so.1 ] || ln -s /usr/lib/ld-linux-aarch64.so.1 /lib
echo 2 > /proc/sys/kernel/perf_event_paranoid; echo 1 > /proc/sys/kernel/perf_user_access
echo 'user:x:1000:1000::/out:/bin/sh' > /etc/passwd; chmod 777 /out /tmp; cd /out
su user -c 'PYTHONPATH=/site PATH=/bin:/usr/bin:/in sh /in/script' > /out/log 2>&1
echo OUTPUT; tar cz . | base64; echo END; poweroff -f
"""


class Guest:
    def __init__(self, folder):
        self._folder, self._base = folder, image.base()
        self._product = image.cross_build(self._base)

    def run(self, script, files, mode):
        """Runs as an ordinary user, with `files` in /in. Returns what it wrote, and its "log"."""
        root = self._folder / "run"
        shutil.rmtree(root, ignore_errors=True)
        (root / "in").mkdir(parents=True)
        for file in files:
            shutil.copy(file, root / "in")
        shutil.copy(next((self._base / "root").rglob("bin/busybox")), root)
        (root / "in/script").write_text(script)
        (root / "init").write_text(_INIT)
        (root / "init").chmod(0o755)
        parts = (self._base / "root.cpio", self._product, image.archive(root))
        initrd = self._folder / "initrd"
        initrd.write_bytes(b"".join(part.read_bytes() for part in parts))
        console = run(
            *(need("qemu-system-aarch64"), "-M", "virt", "-cpu", "neoverse-n1", "-m", "2048"),
            *(*mode, "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio"),
            *("-no-reboot", "-kernel", next(self._base.glob("extra/boot/vmlinuz-*"))),
            *("-initrd", initrd, "-append", "console=ttyAMA0 quiet loglevel=1 panic=-1"),
            input="",
            timeout=image.SLOW_SECONDS,
        ).stdout
        found = re.search(r"OUTPUT\n(.*)\nEND", console, re.DOTALL)
        assert found, console
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(found[1]))) as output:
            return {m.name[2:]: output.extractfile(m).read() for m in output if m.isfile()}
