"""The seccomp filters: which system calls a process makes freely, and which its launcher answers."""

import errno
import os
import socket
import tempfile
from collections.abc import Iterable
from functools import cache

from iselwatch_workers.sandbox import supervisor

# Whatever is missing fails with ENOSYS, so that a new system call opens no hole. Landlock bounds those
# that take a path or, like ptrace, another process.
_FREE = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup dup2
    dup3 pipe pipe2 sendfile splice tee copy_file_range fsync fdatasync ftruncate fallocate fadvise64 flock
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents
    getdents64 getcwd fchdir umask link linkat symlink symlinkat mknod mknodat memfd_create
    brk mmap munmap mremap mprotect madvise mincore msync mlock munlock membarrier get_mempolicy
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd eventfd2
    signalfd4 sendmsg recvmsg sendto recvfrom shutdown getsockname getpeername getsockopt
    fork vfork exit exit_group wait4 waitid pidfd_open ptrace setsid setpgid getsid getpgid getpgrp getpid
    getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups setresuid setresgid capget
    prctl arch_prctl personality set_tid_address set_robust_list rseq futex restart_syscall riscv_flush_icache
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigpending rt_sigtimedwait sigaltstack pause
    alarm setitimer getitimer timer_create timer_settime timer_gettime timer_delete timerfd_create
    timerfd_settime nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
    getrusage getrlimit setrlimit getpriority getrandom getcpu uname sysinfo sched_yield sched_getaffinity
    sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max ioprio_get set_mempolicy
"""
_ANSWERED = (*supervisor.SIGNALS, *supervisor.METADATA, "socket")
# An older libseccomp has no names for these. They are the same on every architecture.
_LANDLOCK = {"landlock_create_ruleset": 444, "landlock_add_rule": 445, "landlock_restrict_self": 446}
_OF_LAUNCHER = (*_LANDLOCK, "seccomp", "capset")
_IOCTLS = ("TCGETS", "TIOCGWINSZ", "TIOCGPGRP", "FIONREAD", "FIONBIO", "FIOCLEX", "FIONCLEX")
# Not those that direct a signal at a process, or take a lease that stalls one.
_FCNTLS = (*range(8), 36, 37, 38, *range(1030, 1035))
_NEW_NAMESPACES = 0x7E02_0000
_NO_ATTRIBUTES = "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr"


@cache
def numbers() -> dict[str, int]:
    """Of the calls that the launcher makes by number, or answers."""
    return _resolve(["seccomp", *supervisor.TRACED, *_ANSWERED])


@cache
def allowlist() -> bytes:
    """For a launcher and so for all that it starts. Loading it for each of those would take a millisecond."""
    import termios

    from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg

    rules = _Filter(ERRNO(errno.ENOSYS))
    rules.add(ALLOW, [*_FREE.split(), *_ANSWERED, *_OF_LAUNCHER])
    rules.add(ERRNO(errno.EOPNOTSUPP), _NO_ATTRIBUTES.split())
    rules.add(ERRNO(errno.EPERM), ["chown", "lchown", "fchown", "fchownat"])
    rules.add(ALLOW, ["clone"], Arg(int(os.uname().machine == "s390x"), MASKED_EQ, _NEW_NAMESPACES, 0))
    for name, (_, _, flags) in supervisor.TRACED.items():
        if flags is None:
            rules.add(ALLOW, [name])
        else:  # before Linux 6.2, Landlock lets a file be truncated by opening it for reading
            for mask, value in ((os.O_TRUNC, 0), (os.O_ACCMODE, os.O_WRONLY), (os.O_ACCMODE, os.O_RDWR)):
                rules.add(ALLOW, [name], Arg(flags, MASKED_EQ, mask, value))
    rules.add(ALLOW, ["prlimit64", "sched_setaffinity", "sched_setscheduler"], Arg(0, EQ, 0))  # on itself
    for name, one_process in (("setpriority", os.PRIO_PROCESS), ("ioprio_set", 1)):
        rules.add(ALLOW, [name], Arg(0, EQ, one_process), Arg(1, EQ, 0))
    for command in _FCNTLS:
        rules.add(ALLOW, ["fcntl"], Arg(1, EQ, command))
    for command in (*(getattr(termios, name) for name in _IOCTLS), supervisor.RECEIVE, supervisor.SEND):
        rules.add(ALLOW, ["ioctl"], Arg(1, EQ, command))
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):  # such a pair is only a pipe
        rules.add(ALLOW, ["socketpair"], Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, 0xF, kind))
    return rules.as_bpf()


@cache
def supervised(*, confined: bool, traced: bool) -> bytes:
    """For one process. It hands calls to the launcher, and takes away what only that needs."""
    from pyseccomp import ALLOW, ERRNO, NOTIFY

    rules = _Filter(ALLOW)
    rules.add(NOTIFY, [*(_ANSWERED if confined else ()), *(supervisor.TRACED if traced else ())])
    rules.add(ERRNO(errno.ENOSYS), ["seccomp"] if confined else [])
    return rules.as_bpf()


class _Filter:
    def __init__(self, default: int) -> None:
        import pyseccomp

        self._rules = pyseccomp.SyscallFilter(default)

    def add(self, action: int, names: Iterable[str], *conditions: object) -> None:
        for number in _resolve(names).values():
            self._rules.add_rule(action, number, *conditions)

    def as_bpf(self) -> bytes:
        with tempfile.TemporaryFile() as file:
            self._rules.export_bpf(file)
            file.seek(0)
            return file.read()


def _resolve(names: Iterable[str]) -> dict[str, int]:
    """As far as this architecture has them."""
    import pyseccomp  # not above: it raises without libseccomp, and local commands work without

    found = {name: pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name) for name in names}
    return {name: number for name, number in found.items() if number >= 0} | {
        name: _LANDLOCK[name] for name in found if name in _LANDLOCK
    }
