# The rules for `cmake --install`, and for the .deb that `cpack` makes.
include(GNUInstallDirs)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH source)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME holdfast)
set(data ${CMAKE_INSTALL_DATADIR}/holdfast)

install(TARGETS holdfast)
install(FILES ${source}/packaging/holdfast.service DESTINATION lib/systemd/system)
install(FILES ${source}/packaging/holdfast.yaml ${source}/packaging/rules.yaml
              ${source}/examples/starter.rego DESTINATION ${data}/examples)
install(FILES ${source}/metrics/alerts.yaml ${source}/metrics/dashboard.json DESTINATION ${data})
install(DIRECTORY ${source}/schemas DESTINATION ${data} FILES_MATCHING PATTERN *.json)
install(FILES ${source}/README.md ${source}/CHANGELOG.md TYPE DOC)
install(DIRECTORY ${source}/docs TYPE DOC)

# Only the package writes to /etc, because dpkg keeps a user's changes and `cmake --install` would not.
install(FILES ${source}/packaging/holdfast.yaml ${source}/packaging/rules.yaml
        DESTINATION /etc/holdfast COMPONENT etc EXCLUDE_FROM_ALL)
install(FILES ${source}/packaging/debian/logrotate RENAME holdfast
        DESTINATION /etc/logrotate.d COMPONENT etc EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL holdfast etc)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The Holdfast maintainers" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "authorization proxy that tells 'no' from 'no answer'")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Asks a policy decision point about each request before a service sees it,
and applies the policy owner's outage rule when there is no answer.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, passwd, libnghttp2-14 (>= 1.52.0-1+deb12u3)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS logrotate)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${source}/packaging/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
