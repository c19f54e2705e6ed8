# shellcheck shell=sh
# Runs a command line. A single command takes the shell's place: a shell that stayed would die of SIGTERM at once, and the
# server would seem to have stopped while it was still finishing.
line=$1
set --
case $line in
*[\;\&\|\(\`]* | *'
'*) eval "$line" ;;
exec\ * | exit*) eval "$line" ;;
*) eval "exec env $line" ;;
esac
