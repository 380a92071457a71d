// Ends a checked unit. The worker finds the launches in this section, in the order of linking.
#pragma once

__attribute__((section("offstride_units"), used)) static void (*offstride_unit)(::offstride::Call*) = offstride_launch;
