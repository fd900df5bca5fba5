# Runs one compiler and cleans up after it. The arguments are its folder and then its command.
#
# This shell leads a process group. The first line on standard input starts the compiler, whose
# status goes to standard output. A second line says that the status was read. That line, or the end
# of the input at any time, removes the folder and ends the whole group.
folder=$1
shift
if read -r line; then
    {
        cd "$folder" && "$@" </dev/null >log 2>&1
        echo $?
    } &
fi
exec >/dev/null
trap '' HUP INT TERM
read -r line && wait

# SIGKILL ends this shell too, so it comes last. Until then the compiler may still add a file, which
# makes `rm` fail. `command -p` finds `rm` where PATH does not.
kill -s TERM 0
for attempt in 1 2 3; do
    command -p rm -rf -- "$folder" || rm -rf -- "$folder" || continue
    break
done
kill -s KILL 0
