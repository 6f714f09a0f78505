# Gets Debian 12's packages without installing any on this machine.

fail() {
    echo "$1" >&2
    exit 2
}

# `apt_in FOLDER PROGRAM ARGUMENT...` keeps apt's lists and cache in that folder.
apt_in() {
    mkdir -p "$1/partial"
    "$2" -qq -o "Dir::State::Lists=$1" -o "Dir::Cache=$1" "${@:3}"
}

# `unpack FOLDER PACKAGE...` only unpacks them, since installing one would start a server.
unpack() {
    local folder=$1 package
    apt_in "$folder/apt" apt-get update
    (cd "$folder/apt" && apt_in "$PWD" apt-get download "${@:2}")
    for package in "$folder"/apt/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
    rm -r "$folder/apt"
}

# `bootstrap_debian FOLDER PACKAGE...` installs the least of Debian that has those packages there.
bootstrap_debian() {
    local version=1.0.128 packages=("${@:2}") log
    local tool=$PWD/target/tools/debootstrap-$version
    [[ -x $tool/usr/sbin/debootstrap ]] || unpack "$tool" "debootstrap=$version+*"
    log=$(DEBOOTSTRAP_DIR=$tool/usr/share/debootstrap unshare --mount "$tool/usr/sbin/debootstrap" \
        --variant=minbase --include="$(IFS=, && echo "${packages[*]}")" bookworm "$1") ||
        fail "debootstrap failed: $(tail <<<"$log")"
    rm "$1"/var/cache/apt/archives/*.deb
}
