# shellcheck shell=bash disable=SC1090,SC1091
# What a login shell reads, and then a sign to shell.sh that none of it has ended the shell.
. /etc/profile
if [ -f ~/.bash_profile ]; then
  . ~/.bash_profile
else
  [ ! -f ~/.profile ] || . ~/.profile
  [ ! -f ~/.bashrc ] || . ~/.bashrc
fi
kill -USR1 "$PPID"
