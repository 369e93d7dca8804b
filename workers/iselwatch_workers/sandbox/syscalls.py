"""The seccomp filters: which system calls a process makes freely, and which its launcher answers."""

import errno
import os
import socket
import tempfile
from functools import cache

from iselwatch_workers.sandbox import supervisor

# Whatever is missing fails with ENOSYS, so that a new system call opens no hole. Landlock bounds those
# that take a path or, like ptrace, another process.
_FREE = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup dup2
    dup3 pipe pipe2 sendfile splice tee copy_file_range fsync fdatasync ftruncate fallocate fadvise64 flock
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents
    getdents64 getcwd chdir fchdir umask link linkat symlink symlinkat mknod mknodat memfd_create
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
_ONLY_ON_ITSELF = {"prlimit64": 0, "sched_setaffinity": 0, "sched_setscheduler": 0}  # where the pid stands
_ONLY_ON_ONE_PROCESS = {"setpriority": os.PRIO_PROCESS, "ioprio_set": 1}
# Not those that direct a signal at a process, or take a lease that stalls one.
_FCNTLS = (*range(8), 36, 37, 38, *range(1030, 1035))
_NEW_NAMESPACES = 0x7E02_0000
_NO_ATTRIBUTES = "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr"


@cache
def numbers() -> dict[str, int]:
    """Of the calls that the launcher makes or answers, as far as this architecture has them."""
    import pyseccomp

    names = ["seccomp", *supervisor.TRACED, *supervisor.SIGNALS, *supervisor.METADATA, "socket"]
    found = {name: pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name) for name in names}
    return {name: number for name, number in found.items() if number >= 0}


@cache
def program(*, confined: bool, traced: bool) -> bytes:
    """As BPF."""
    import termios

    import pyseccomp
    from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, NOTIFY, Arg

    rules = pyseccomp.SyscallFilter(ERRNO(errno.ENOSYS) if confined else ALLOW)

    def add(action: int, names: str, *conditions: Arg) -> None:
        for name in names.split():
            if (number := pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)) >= 0:
                rules.add_rule(action, number, *conditions)

    on_path = NOTIFY if traced else ALLOW
    for name, (_, _, flags) in supervisor.TRACED.items() if confined or traced else ():
        if flags is None or not confined:
            add(on_path, name)
        else:  # before Linux 6.2, Landlock lets a file be truncated by opening it for reading
            add(on_path, name, Arg(flags, MASKED_EQ, os.O_TRUNC, 0))
            for mode in (os.O_WRONLY, os.O_RDWR):
                add(on_path, name, Arg(flags, MASKED_EQ, os.O_ACCMODE, mode))
    if confined:
        add(ALLOW, _FREE)
        add(NOTIFY, " ".join([*supervisor.SIGNALS, *supervisor.METADATA, "socket"]))
        add(ERRNO(errno.EOPNOTSUPP), _NO_ATTRIBUTES)
        add(ERRNO(errno.EPERM), "chown lchown fchown fchownat")
        add(ALLOW, "clone", Arg(int(os.uname().machine == "s390x"), MASKED_EQ, _NEW_NAMESPACES, 0))
        for name, index in _ONLY_ON_ITSELF.items():
            add(ALLOW, name, Arg(index, EQ, 0))
        for name, which in _ONLY_ON_ONE_PROCESS.items():
            add(ALLOW, name, Arg(0, EQ, which), Arg(1, EQ, 0))
        for command in _FCNTLS:
            add(ALLOW, "fcntl", Arg(1, EQ, command))
        for name in ("TCGETS", "TIOCGWINSZ", "TIOCGPGRP", "FIONREAD", "FIONBIO", "FIOCLEX", "FIONCLEX"):
            add(ALLOW, "ioctl", Arg(1, EQ, getattr(termios, name)))
        for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):  # such a pair is only a pipe
            add(ALLOW, "socketpair", Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, 0xF, kind))
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
