"""GPS times in UTC."""

import erfa

#: No detector took data before this GPS time, so an earlier time is on a file's own clock.
_MIN_GPS_S = 6e8
#: The Julian date of the GPS epoch, and the constant lead of TAI over GPS time.
_EPOCH_JD, _TAI_OFFSET_S = 2444244.5, 19


def format_utc(gps_s: float) -> str:
    """Return `gps_s` in ISO 8601, to 0.1 ms, or an empty string if it is no GPS time.

    >>> format_utc(1186741861.5268), format_utc(1167264017.5), format_utc(0.25)
    ('2017-08-14T10:30:43.5268Z', '2016-12-31T23:59:60.5000Z', '')
    """
    if not gps_s >= _MIN_GPS_S:
        return ""
    days, seconds = divmod(gps_s + _TAI_OFFSET_S, erfa.DAYSEC)
    # Unlike Astropy's Time, these never update the table of leap seconds or warn of a future year.
    *date, _ = erfa.ufunc.taiutc(_EPOCH_JD + days, seconds / erfa.DAYSEC)
    year, month, day, time, _ = erfa.ufunc.d2dtf("UTC", 4, *date)
    return "{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:04}Z".format(year, month, day, *time)
