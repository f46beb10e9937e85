#!/usr/bin/env bash
# package.sh BUILD OUTPUT: makes a Debian package of a finished build in the folder OUTPUT, and prints its path.
set -euo pipefail
umask 022
(($# == 2)) || { echo "Usage: $0 BUILD_FOLDER OUTPUT_FOLDER" >&2 && exit 2; }
build=$(readlink -f "$1")
output=$(readlink -f "$2")
templates=$(dirname "$(readlink -f "$0")")/../packaging/debian

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# The layout that dpkg-shlibdeps expects.
root=$work/debian/perdure
mkdir -p "$root/DEBIAN" "$root/etc/perdure/dags"
printf 'Source: perdure\n\nPackage: perdure\nArchitecture: any\n' >debian/control

DESTDIR=$root cmake --install "$build" --prefix /usr --strip >/dev/null
chmod -R u=rwX,go=rX "$root"

version=$("$root/usr/bin/perdure" --version)
version=${version##* }
architecture=$(dpkg --print-architecture)
libraries=$(dpkg-shlibdeps -O "$root/usr/bin/perdure" "$(find "$root/usr" -type f -name 'libperdure.so.*')")
size=$(du -sk --apparent-size "$root" | cut -f1)
sed -e "s#@VERSION@#$version#; s#@ARCHITECTURE@#$architecture#; s#@SIZE@#$size#" \
  -e "s#@LIBRARIES@#${libraries#shlibs:Depends=}#" "$templates/control" >"$root/DEBIAN/control"
for script in postinst prerm postrm; do
  install -m 0755 "$templates/$script.sh" "$root/DEBIAN/$script"
done
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

package=$output/perdure_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"
